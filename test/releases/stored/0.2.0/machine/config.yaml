remote:
  enabled: true
  roots:
    - /tmp/farhand-release
