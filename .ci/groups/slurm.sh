# `sweep --slurm` against a real cluster of one node. It has its own key, ports and state, so it
# leaves any Slurm of the host alone.
install_debian slurm-wlm munge
cargo test -p warpsim --test cli --no-run
PATH=$PATH:/usr/sbin

cluster=$(mktemp -d)
chmod 755 "$cluster"
daemons=()
stop_cluster() {
  local status=$?
  if ((status != 0)); then tail -n 20 "$cluster"/*.log >&2 || true; fi
  if ((${#daemons[@]} == 3)); then timeout 10 scancel --user "$(id -un)" || true; fi
  kill "${daemons[@]}" 2>/dev/null || true
  wait
  rm -rf "$cluster"
}
trap stop_cluster EXIT

# Tries a command until it succeeds, for at most a minute.
await() {
  for _ in $(seq 300); do
    if "$@" >/dev/null 2>&1; then return; fi
    sleep 0.2
  done
  echo "gave up waiting for: $*" >&2
  return 1
}

# Slurm can be told to listen only on the address of the host's name. So unless that is loopback
# already, its daemons get a namespace in which the host is called localhost.
host=$(hostname --short)
on_loopback=()
if [[ $(getent ahostsv4 "$(hostname)") != 127.0.0.1\ * ]]; then
  host=localhost
  on_loopback=(unshare --uts sh -c 'hostname localhost && exec "$@"' -)
fi

port=$((20000 + RANDOM % 5000 * 2))
while grep -qi -e "$(printf ':%04x ' $port)" -e "$(printf ':%04x ' $((port + 1)))" /proc/net/tcp; do
  port=$((port + 2))
done

export SLURM_CONF=$cluster/slurm.conf WARPSIM_TEST_CLUSTER=1
mkdir "$cluster/state" "$cluster/spool"
cat >"$SLURM_CONF" <<END
ClusterName=warpsim
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$port
SlurmdPort=$((port + 1))
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$cluster/munge.socket
StateSaveLocation=$cluster/state
SlurmdSpoolDir=$cluster/spool
SlurmctldPidFile=$cluster/slurmctld.pid
SlurmdPidFile=$cluster/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MaxArraySize=4
NodeName=node NodeHostname=$host NodeAddr=127.0.0.1 CPUs=4
PartitionName=open Nodes=node Default=YES
PartitionName=closed Nodes=node State=DOWN
END

mungekey --create --keyfile "$cluster/munge.key"
munged --foreground --key-file "$cluster/munge.key" --socket "$cluster/munge.socket" \
  --pid-file "$cluster/munged.pid" --seed-file "$cluster/munged.seed" >"$cluster/munged.log" 2>&1 &
daemons+=($!)
await munge --no-input --socket "$cluster/munge.socket"
"${on_loopback[@]}" slurmctld -D >"$cluster/slurmctld.log" 2>&1 &
daemons+=($!)
"${on_loopback[@]}" slurmd -D -N node >"$cluster/slurmd.log" 2>&1 &
daemons+=($!)
await bash -c '[[ $(sinfo --noheader --partition open --format %T) == idle ]]'

# /proc shows 127.0.0.1 as 0100007F, and a listening socket as state 0A.
for listening in $port $((port + 1)); do
  grep -q "$(printf '0100007F:%04X 00000000:0000 0A' "$listening")" /proc/net/tcp
done

cargo test -p warpsim --test cli -- --ignored sweep::slurm
