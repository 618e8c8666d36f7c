from alticheck.cli import main

main()
