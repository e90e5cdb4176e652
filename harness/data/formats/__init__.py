"""One file for each format in which references and articles come."""
