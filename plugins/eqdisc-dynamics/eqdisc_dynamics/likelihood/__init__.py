"""How likely a record is under a system, and the constants that make it likeliest.

A `Path` is a guess of the states at every time. About it the system is linear: `Steps` carries
the states from each time to the next, and a Kalman `Filter` weighs that against the measurements.
The result is a better path, and a least-squares problem in the constants. Missing values, short
runs, unmeasured states, stiffness, chaos and noise that drives the system all take this one road,
at a cost in proportion to the number of points.
"""
