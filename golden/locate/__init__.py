"""Find the faulty operator, and its cause by trying repairs."""
