AWSTemplateFormatVersion: "2010-09-09"
Description: Memory API's network. Functions can reach out; the stores can reach nothing.

Parameters:
  MultiAz: {Type: String, AllowedValues: ["true", "false"]}

Conditions:
  IsMultiAz: !Equals [!Ref MultiAz, "true"]

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.77.0.0/16
      EnableDnsHostnames: true
      EnableDnsSupport: true
      Tags: [{Key: Name, Value: !Ref AWS::StackName}]

  # The stores' subnets keep the VPC's main route table, which has no way out.
  StoreSubnetA:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.77.20.0/24, AvailabilityZone: !Select [0, !GetAZs ""]}
  StoreSubnetB:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.77.21.0/24, AvailabilityZone: !Select [1, !GetAZs ""]}

  FunctionSubnetA:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.77.10.0/24, AvailabilityZone: !Select [0, !GetAZs ""]}
  FunctionSubnetB:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.77.11.0/24, AvailabilityZone: !Select [1, !GetAZs ""]}
  FunctionRoutesA:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  FunctionRoutesB:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  FunctionSubnetARoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref FunctionSubnetA, RouteTableId: !Ref FunctionRoutesA}
  FunctionSubnetBRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref FunctionSubnetB, RouteTableId: !Ref FunctionRoutesB}

  # The way to Sui, to Secrets Manager, and to the URL where CloudFormation awaits the migration.
  FunctionWayOutA:
    Type: AWS::EC2::Route
    Properties:
      RouteTableId: !Ref FunctionRoutesA
      DestinationCidrBlock: 0.0.0.0/0
      NatGatewayId: !Ref NatA
  FunctionWayOutB:
    Type: AWS::EC2::Route
    Properties:
      RouteTableId: !Ref FunctionRoutesB
      DestinationCidrBlock: 0.0.0.0/0
      NatGatewayId: !If [IsMultiAz, !Ref NatB, !Ref NatA]

  NatA:
    Type: AWS::EC2::NatGateway
    DependsOn: PublicWayOut
    Properties: {SubnetId: !Ref PublicSubnetA, AllocationId: !GetAtt NatAddressA.AllocationId}
  NatAddressA:
    Type: AWS::EC2::EIP
    DependsOn: InternetAttachment
    Properties: {Domain: vpc}
  NatB:
    Type: AWS::EC2::NatGateway
    Condition: IsMultiAz
    DependsOn: PublicWayOut
    Properties: {SubnetId: !Ref PublicSubnetB, AllocationId: !GetAtt NatAddressB.AllocationId}
  NatAddressB:
    Type: AWS::EC2::EIP
    Condition: IsMultiAz
    DependsOn: InternetAttachment
    Properties: {Domain: vpc}

  # Only the NAT gateways live here.
  PublicSubnetA:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.77.0.0/24, AvailabilityZone: !Select [0, !GetAZs ""]}
  PublicSubnetB:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.77.1.0/24, AvailabilityZone: !Select [1, !GetAZs ""]}
  PublicRoutes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  PublicSubnetARoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref PublicSubnetA, RouteTableId: !Ref PublicRoutes}
  PublicSubnetBRoutes:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref PublicSubnetB, RouteTableId: !Ref PublicRoutes}
  PublicWayOut:
    Type: AWS::EC2::Route
    DependsOn: InternetAttachment
    Properties:
      RouteTableId: !Ref PublicRoutes
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: !Ref Internet
  Internet:
    Type: AWS::EC2::InternetGateway
  InternetAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Internet}

Outputs:
  VpcId: {Value: !Ref Vpc}
  FunctionSubnetIds: {Value: !Sub "${FunctionSubnetA},${FunctionSubnetB}"}
  StoreSubnetIds: {Value: !Sub "${StoreSubnetA},${StoreSubnetB}"}
