from glsm.cli.main import main

main()
