"""Items, outputs, results, errors and the cache: what every other layer shares."""
