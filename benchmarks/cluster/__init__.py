"""Two Aegra instances on one Postgres and one Redis. deploy/try-cluster installs them and runs this."""
