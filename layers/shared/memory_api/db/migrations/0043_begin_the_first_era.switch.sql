UPDATE memory_api.state
SET first_era = routines.new_era(), first_server = routines.this_server(), first_era_began_at = memory_api.clock();

INSERT INTO memory_api.past_eras SELECT id, 0, stamp FROM memory_api.owners, routines.last_stamp(id) AS stamp;
