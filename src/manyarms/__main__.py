from manyarms.cli import main

main()
