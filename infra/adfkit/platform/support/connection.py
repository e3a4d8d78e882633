"""Give dynamic resources the identity and cloud of the azure-native provider."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pulumi

from adfkit.arm.provider_settings import PROVIDER_SETTINGS, provider_settings
from adfkit.platform.running import ProgramError, program, wait

if TYPE_CHECKING:
    from adfkit.arm.client import ArmClient

_PACKAGE = "azure-native"
_SECRET = {"clientCertificatePassword", "clientSecret", "oidcRequestToken", "oidcToken"}
_OF_ONE_RUN = ("oidcRequestToken", "oidcRequestUrl", "oidcToken")
_CLIENTS: dict[tuple[str, ...], ArmClient] = {}
_CLIENTS_LOCK = threading.Lock()


def provider_in(opts: pulumi.ResourceOptions | None) -> pulumi.ProviderResource | None:
    """The explicit provider that an azure-native resource with these options would get."""
    if opts is None:
        return None
    listed = opts.providers.values() if isinstance(opts.providers, Mapping) else opts.providers or ()
    inherited = opts.parent.get_provider(f"{_PACKAGE}:index:any") if opts.parent else None
    return next((each for each in (opts.provider, *listed, inherited) if each and each.package == _PACKAGE), None)


def connection(provider: pulumi.ProviderResource | None = None) -> dict[str, pulumi.Input[str]]:
    """The settings of this provider, or else of stack config, as an input: a dynamic provider can read neither.

    Variables are left out. They are read where the request is made, so that no short-lived token is stored.
    A change here alone is no reason to touch Azure, but it must reach the state, which a refresh and a destroy use.
    """
    connections = program().connections
    if provider not in connections:
        connections[provider] = _settings_of(provider) if provider else _configured()
    return connections[provider]


def _configured() -> dict[str, pulumi.Input[str]]:
    config = pulumi.Config(_PACKAGE)
    values = {key: config.get_secret(key) if key in _SECRET else config.get(key) for key in PROVIDER_SETTINGS}
    return {key: value for key, value in values.items() if value is not None}


def _settings_of(provider: pulumi.ProviderResource) -> dict[str, pulumi.Input[str]]:
    # The SDK's class has no outputs, so the engine is asked for the provider's state. This registers nothing.
    stored = pulumi.CustomResource(
        provider.pulumi_resource_type,
        provider.pulumi_resource_name,
        dict.fromkeys(PROVIDER_SETTINGS),
        pulumi.ResourceOptions(urn=wait(provider.urn.future())),
    )
    given = {key: vars(stored)[key] for key in PROVIDER_SETTINGS}
    # In a preview, a setting that was left out is unknown, which `future` gives as None.
    found = {key: value for key, output in given.items() if (value := wait(output.future())) is not None}
    texts = {key: str(value).lower() if isinstance(value, bool) else value for key, value in found.items()}
    lasting = {key: value for key, value in texts.items() if key not in _OF_ONE_RUN}
    ambient = provider_settings(lasting)
    if lasting != texts and not any(ambient[key] for key in ("oidcToken", "oidcTokenFilePath", "oidcRequestToken")):
        raise ProgramError(
            f"The provider {provider.pulumi_resource_name!r} has an OIDC token, which adfkit does not keep in state. "
            "Give the provider oidc_token_file_path, or set ARM_OIDC_TOKEN."
        )
    secret = {key for key in lasting if key in _SECRET or wait(given[key].is_secret())}
    return {key: pulumi.Output.secret(value) if key in secret else value for key, value in lasting.items()}


def client(stored: Mapping[str, Any] | None) -> ArmClient:
    """The client for what `connection` gave. All steps in a process share it, and so its token and its pacing."""
    from adfkit.arm.client import connect

    key = (os.environ.get("ADFKIT_ENDPOINT", ""), *provider_settings(stored or {}).values())
    with _CLIENTS_LOCK:
        if key not in _CLIENTS:
            _CLIENTS[key] = connect(provider_config=stored)
        return _CLIENTS[key]


def sign_in_early(stored: Mapping[str, Any] | None) -> None:
    """A fixed OIDC token may expire in minutes, before any step needs Azure. The access token for it lasts an hour."""
    settings = provider_settings(stored or {})
    if settings["useOidc"] == "true" and (settings["oidcToken"] or settings["oidcTokenFilePath"]):
        client(stored).claims()


def program_client() -> ArmClient:
    """The same client, for reading in the program's own process."""
    config = pulumi.Config(_PACKAGE)
    return client({key: value for key in PROVIDER_SETTINGS if (value := config.get(key)) is not None})
