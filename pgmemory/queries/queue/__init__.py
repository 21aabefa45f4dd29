"""Handing work out: deliveries for `claim`, cursors for `consume`, and leases for background jobs."""
