from baklava.cli import main

main()
