from minicpm_math.cli.main import main

main()
