from eco_host.cli.main import main

main()
