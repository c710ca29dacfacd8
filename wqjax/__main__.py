from wqjax.cli import main

main(prog_name="wqjax")
