from memory_api_cli.main import main

main(prog_name="memory-api")
