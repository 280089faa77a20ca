"""Find the faulty layer: align two runs by value, then try mending the suspects."""
