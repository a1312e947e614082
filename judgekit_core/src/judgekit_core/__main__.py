from judgekit_core.cli import main

main()
