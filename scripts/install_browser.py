"""Installs Chromium. The browser tests run this when they find none."""

import system_packages

system_packages.install(["chromium"], ["google-chrome"])
