"""All that extends uvicorn. It knows of connections and bytes, and nothing of sessions."""
