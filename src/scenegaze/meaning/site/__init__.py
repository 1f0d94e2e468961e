"""The rating site: a database that deals patches, and the pages in front of it."""
