"""Properties of the Compose file, and the telemetry switches that importing the package sets."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

PROJECT_DIRECTORY = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((PROJECT_DIRECTORY / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]


def test_images_are_pinned():
    images = [service["image"] for service in SERVICES.values() if "image" in service]
    assert [image for image in images if image.partition(":")[2] in ("", "latest")] == []


def test_working_directory_is_named_volume():
    assert "data:/data" in SERVICES["web"]["volumes"]
    assert "data" in COMPOSE["volumes"]


@pytest.mark.parametrize("name", ["ollama", "vllm"])
def test_language_model_service_reserves_gpu(name):
    assert SERVICES[name]["deploy"]["resources"]["reservations"]["devices"][0]["capabilities"] == ["gpu"]


def test_vllm_limits_context_and_reports_no_usage():
    assert "--max-model-len" in SERVICES["vllm"]["command"]
    assert SERVICES["vllm"]["environment"]["VLLM_NO_USAGE_STATS"] == "1"


@pytest.mark.parametrize("public_url", ["https://screener.example.org", "https://screener.example.org/"])
def test_caddy_site_address_has_no_trailing_slash(public_url):
    shell, option, script = SERVICES["caddy"]["command"]
    script = script.replace("$$", "$").partition("exec caddy")[0] + "printenv SITE_ADDRESS"
    output = subprocess.check_output([shell, option, script], env=os.environ | {"SCREENER_PUBLIC_URL": public_url})
    assert output == b"https://screener.example.org\n"


def test_importing_package_disables_telemetry():
    names = ("ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY")
    script = f"import os, app; print(*(os.environ[name] for name in {names}))"
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | dict.fromkeys(names, "0"))
    assert output == b"1 1\n"
