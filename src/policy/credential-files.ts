/** Files that exist to hold credentials, and histories, which collect the ones that people type. */
const CREDENTIAL_FILES = [
  /\.env(?!\.(example|sample|template)$)[^/]*|[^/]+\.env/,
  /\.(pgpass|pg_service\.conf|my\.cnf|mylogin\.cnf|netrc|git-credentials|npmrc|pypirc|s3cfg|boto|vault-token|msmtprc)/,
  /\.?(htpasswd|htdigest|smbcredentials)|\.[\w.-]*_history|\.(histfile|dbshell)|fish_history/,
  /\.aws\/(credentials|(sso|cli)\/cache\/.*)|\.(azure|password-store)\/.*|gcloud\/.*|keyrings\/[^/]+\.keyring/,
  /\.docker\/config\.json|\.kube\/config|\.?kubeconfig|gh\/hosts\.yml|rclone\.conf|\.(cargo|gem)\/credentials(\.toml)?/,
  /\.?credentials(\.tfrc)?\.json|[^/]+\.tfstate(\.backup)?/,
  // Certificates also end in .pem, and are public.
  /id_(rsa|dsa|ecdsa|ed25519)(_sk)?|ssh_host_\w+_key|([^/]*[-_.])?(priv(ate)?[-_]?)?key\d*\.pem|[^/]+\.(key|p12|pfx|jks|ppk|keytab|kdbx)/,
  /etc\/(ssl\/private\/.+|mysql\/debian\.cnf|wireguard\/.+|kubernetes\/[\w-]+\.conf|rancher\/k3s\/k3s\.yaml|postfix\/sasl_passwd[^/]*)/,
  /run\/(secrets|credentials)\/.+|g?shadow\.bak/,
];

const CREDENTIAL_FILE = new RegExp(`/(${CREDENTIAL_FILES.map(({ source }) => source).join("|")})$`, "i");

/** The end of a path that marks it as a file of credentials, if it is one. */
export function credentialName(path: string): string | undefined {
  return CREDENTIAL_FILE.exec(path)?.[1];
}

export function holdsCredentials(path: string): boolean {
  return CREDENTIAL_FILE.test(path);
}
