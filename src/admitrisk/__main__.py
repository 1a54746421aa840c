from admitrisk.cli import main

main()
