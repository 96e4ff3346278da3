from modalopt.cli import main

raise SystemExit(main())
