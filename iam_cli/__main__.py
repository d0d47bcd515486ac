from iam_cli.app import main

main()
