<?xml version="1.0" encoding="UTF-8"?>
<!-- Builds nothing: it only names the jars of Kafka's console consumer and producer. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamagg</groupId>
  <artifactId>console-clients</artifactId>
  <version>1</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka-tools</artifactId>
      <version>4.3.2</version>
    </dependency>
  </dependencies>
</project>
