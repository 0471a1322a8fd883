mode: auto
sandbox: off
remote:
  enabled: true
  roots:
    - /tmp/farhand-release
  max_mode: auto
  require_trust: false
