from routelings.cli.main import main

raise SystemExit(main())
