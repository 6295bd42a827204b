UPDATE memory_api.state SET first_era = routines.new_era(), first_server = routines.this_server();
