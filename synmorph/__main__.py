from synmorph.cli.main import main

main()
