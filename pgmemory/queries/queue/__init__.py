"""Handing work out: deliveries and claims for `claim`, cursors for `consume`, and leases for background jobs."""
