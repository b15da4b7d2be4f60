from bridgespec_broker.cli import main

raise SystemExit(main())
