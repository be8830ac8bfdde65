from toolhone_server.cli import main

main(prog_name="toolhone")
