from bridgespec.cli import main

raise SystemExit(main())
