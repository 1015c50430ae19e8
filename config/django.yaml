# A Django site. `herdless explain --preset django` says what to set in the app.
preset: django
listen: 127.0.0.1:8080
origin: http://127.0.0.1:8000
