"""The Social Media Screener."""

import os

# These libraries read these variables at import time, and send telemetry by default.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
