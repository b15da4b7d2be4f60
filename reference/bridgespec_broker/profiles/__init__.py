"""Optional profiles, each imported only when `--profile` names it. See `bridgespec_broker.stdio.adapter`."""
