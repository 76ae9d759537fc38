"""Routing updates, judged by what each peer said in each interval."""
