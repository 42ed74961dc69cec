from tarsbench.cli import main

main()
