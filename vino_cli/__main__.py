from vino_cli import main

main()
