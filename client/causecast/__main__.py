from causecast.cli import main

main()
