"""Operating an installation: alarms, health checks, metrics, backups and database moves."""
