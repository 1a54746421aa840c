"""Lists, their history, the web page and the API."""
