#!/usr/bin/env bash
# Runs a command against a real Slurm, in private namespaces that end with it.
# It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
#
#   test/slurm/cluster.sh srun --nodes=2 --gres=gpu:1 printenv SLURMD_NODENAME
#
# node1 and node2 each have 8 CPUs and 4 GPUs that exist only in Slurm's books.
# A job in the partition "urgent" pre-empts those in "gpu", and those in "grace" after a warning.
set -euo pipefail
[[ $$ == 1 ]] || exec unshare --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"

dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
chmod 755 "$dir"
mkdir "$dir"/{state,node1,node2}
ip link set lo up
ip addr add 127.0.0.2/8 dev lo # the daemons resolve no name without a second address
hostname localhost
echo '127.0.0.1 localhost node1 node2' >"$dir/hosts"
mount --bind "$dir/hosts" /etc/hosts

mungekey -c -k "$dir/key"
munged --key-file "$dir/key" --socket "$dir/munge" --pid-file "$dir/munge.pid" --seed-file "$dir/seed" --log-file "$dir/munge.log"

for i in 0 1 2 3; do mknod "$dir/gpu$i" c 1 3; done # copies of /dev/null
echo "Name=gpu File=$dir/gpu[0-3]" >"$dir/gres.conf"
unset "${!SLURM_@}"
export SLURM_CONF=$dir/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=ringtune-test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$dir/munge
StateSaveLocation=$dir/state
SlurmdSpoolDir=$dir/%n
SlurmctldPidFile=$dir/slurmctld.pid
SlurmdPidFile=$dir/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=sched_interval=1,bf_interval=1,batch_sched_delay=0
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=5
ReturnToService=2
GresTypes=gpu
NodeName=DEFAULT CPUs=8 RealMemory=4000 Gres=gpu:4
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 Features=old
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 Features=new
PartitionName=DEFAULT Nodes=ALL State=UP MaxTime=4:00:00
PartitionName=gpu Default=YES
PartitionName=grace GraceTime=600
PartitionName=urgent PriorityTier=2
CONF
slurmctld -D >"$dir/slurmctld.log" 2>&1 &
for node in node1 node2; do slurmd -D -N $node >"$dir/$node.log" 2>&1 & done

until [[ $(sinfo -h -p gpu -o '%D %t' 2>/dev/null) == '2 idle' ]]; do
	((SECONDS < 45)) || { tail "$dir"/*.log && echo 'Slurm did not come up' && exit 1; } >&2
	sleep 0.5
done
"$@"
