from postroom_cli.main import main

main()
