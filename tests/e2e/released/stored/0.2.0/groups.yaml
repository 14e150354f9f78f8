# What the policy's fields mean. Each group is a namespace of Ready pods, `member-0` and so on, and
# the reasons are those that hold `member-0`. Without the field, they would be others.
excepted: {members: [{}], reasons: []}
several-rules:
  members: [{labels: {role: leader}}]
  reasons: [primary/SolePrimary, quorum/QuorumAtRisk]
by-image:
  members: [{container: {image: "example.com/team/my-store:1", ports: [{containerPort: 7000}]}}]
  reasons: [quorum/QuorumAtRisk]
another-port:
  members: [{container: {image: "example.com/team/my-store:1", ports: [{containerPort: 7001}]}}]
  reasons: []
another-image: {members: [{container: {ports: [{containerPort: 7000}]}}], reasons: []}
by-owner: {members: [{owner: Ring}], reasons: [quorum/QuorumAtRisk]}
voters: {members: [{labels: {votes: "yes"}}, {}, {}], reasons: [quorum/QuorumAtRisk]}
one-at-a-time:
  members:
    - labels: {data: a, synced: "yes"}
    - labels: {data: b, synced: "yes"}
    - labels: {data: c, synced: "yes"}
    - labels: {data: d, synced: "yes"}
    - labels: {data: e}
  reasons: [quorum/QuorumAtRisk]
settling: {members: [{}, {}, {}], reasons: [quorum/QuorumAtRisk]}
lenient: {members: [{}], reasons: []}
sound-colony:
  members: &colony
    - labels: {app: with-resource, group: g, colony: colony}
    - labels: {app: with-resource, group: g, colony: colony}
    - labels: {app: with-resource, group: g, colony: colony}
  colony: {spec: {sets: [{count: 3}]}, status: {conditions: [{type: Ready, status: "True"}]}}
  reasons: []
larger-colony:
  members: *colony
  colony: {spec: {sets: [{count: 3}, {count: 2}]}}
  reasons: [quorum/QuorumAtRisk]
unhealthy-colony:
  members: *colony
  colony: {status: {conditions: [{type: Ready, status: "False"}]}}
  reasons: [quorum/QuorumAtRisk]
colony-with-a-member-down:
  members: *colony
  colony: {status: {down: [member-1]}}
  reasons: [quorum/QuorumAtRisk]
