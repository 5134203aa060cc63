"""Whom to cite for each public dataset, and on what terms it is offered."""

FOURSQUARE = (
    "Foursquare check-ins: Yang, Zhang, Zheng and Yu, IEEE Trans. SMC: Systems 45(1), 2015. "
    "The publisher asks for a citation and states no licence."
)
GOWALLA = "Gowalla check-ins: Cho, Myers and Leskovec, KDD 2011. Cite that paper when you use them."
YJMOB = (
    "YJMob100K and HuMob: Yabe et al., Scientific Data 11:397, 2024. YJMob100K is CC BY 4.0. "
    "The place and the dates are withheld on purpose: do not try to identify them."
)
GEOLIFE = "GeoLife: Zheng et al., WWW 2009. For non-commercial use, and not to be redistributed."
SHANGHAI = "Shanghai ISP: Feng et al., WWW 2019. For academic use only, and not to be redistributed."
STEPS = "Massive-STEPS: Wongso, Xue and Salim, arXiv 2505.11239, 2025. Apache-2.0."
