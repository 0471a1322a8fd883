deny:
  - execute_command(reboot)
