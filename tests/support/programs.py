"""Marks that skip a test where another language's program is not installed."""

import shutil

import pytest

needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
needs_npm = pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
