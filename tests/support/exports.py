"""A small planning tool's export: two sites, of which the first has a motor for two bands."""

EXPORT = """\
Site;Transmitter;Band;Longitude;Latitude;Azimuth (°);E-Tilt (°);Power (dBm);RET;Active;Remark
BO1;BO1_8A;L8;-3,7012;40,4168;350;4;43,5;R1;True;=1+1
BO1;BO1_21A;L21;-3,7012;40,4168;350;4;40;R1;True;
BO1;BO1_8B;L8;-3,7012;40,4168;110;9;43;;True;"roof; east"
BO2;BO2_8A;L8;-3,6921;40,4201;240;2;43;R2;True;
BO2;BO2_21A;L21;-3,6921;40,4201;240;7;40;R2;False;planned
"""
CELLS = ["BO1_8A", "BO1_21A", "BO1_8B", "BO2_8A"]
