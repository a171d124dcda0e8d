store:
  url: s3://streamagg/production
aws:
  region: us-east-1
  accessKeyId: {name: streamagg-s3}
  secretAccessKey: {name: streamagg-s3}
