"""What the rechecks of all features share. A recheck ties a certificate to the data."""
