"""What to write in place of a provider name that other tools have."""

_COMPATIBLE = {
    "gemini": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "google": ("https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"),
    "azure": ("https://RESOURCE.openai.azure.com/openai/v1", "AZURE_OPENAI_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "mistral": ("https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "deepseek": ("https://api.deepseek.com/v1", "DEEPSEEK_API_KEY"),
    "together": ("https://api.together.xyz/v1", "TOGETHER_API_KEY"),
    "xai": ("https://api.x.ai/v1", "XAI_API_KEY"),
    "ollama": ("http://localhost:11434/v1", ""),
    "vllm": ("http://localhost:8000/v1", ""),
    "llamacpp": ("http://localhost:8080/v1", ""),
    "lmstudio": ("http://localhost:1234/v1", ""),
}
_PREFIXES = {
    "openai": "openai:",
    "anthropic": "anthropic:",
    "claude": "anthropic:",
    "bedrock": "litellm:bedrock/",
    "vertex": "litellm:vertex_ai/",
    "vertex_ai": "litellm:vertex_ai/",
}


def provider_hint(written: str) -> str:
    """A sentence on how to name the model `written`, such as `ollama:NAME` or `gemini/NAME`."""
    provider, _, name = written.partition("/" if "/" in written.partition(":")[0] else ":")
    provider, name = provider.lower(), name or "NAME"
    if provider in _PREFIXES:
        return f'Write model = "{_PREFIXES[provider]}{name}".'
    if provider not in _COMPATIBLE:
        return 'Write "PROVIDER:NAME". For a server with OpenAI\'s API, use openai and `base_url`.'
    url, variable = _COMPATIBLE[provider]
    key = f', api_key_env = "{variable}"' if variable else ""
    return f'Write model = {{ use = "openai:{name}", base_url = "{url}"{key} }}.'
