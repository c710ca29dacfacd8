# What measured quantities and their units are called. Lists are separated by "|".
# Names match whatever their case, punctuation and word order.

# kind -> wqjax's spelling -> [the unit for Pint, other spellings]. Units convert only within a kind.
units:
  concentration:
    mg/L: [mg/L, "mg/dm3 | mgl | mg l-1 | ppm | g/m3 | milligrams per liter | 毫克/升"]
    µg/L: [ug/L, "ug/l | ugl | ug l-1 | ppb | mg/m3 | micrograms per liter | 微克/升"]
    ng/L: [ng/L, "nanograms per liter"]
    g/L: [g/L, "kg/m3 | grams per liter"]
    mmol/L: [mmol/L, "millimoles per liter"]
    µmol/L: [umol/L, "umol/l | micromoles per liter | umol l-1"]
  percent:
    "%": [percent, "% sat | % saturation | % saturatn | % air sat | % local | percent | percentage | pct | percent sat | percent saturation | percent of saturation"]
  temperature:
    °C: [degC, "c | oc | ºc | ?c | �c | â°c | cel | deg c | celsius | degree celsius | degrees c | degrees celsius | 摄氏度"]
    °F: [degF, "f | ºf | ?f | �f | â°f | deg f | fahrenheit | degrees f | degrees fahrenheit"]
    K: [kelvin, "kelvin | deg k"]
  conductivity:
    µS/cm: [uS/cm, "us/cm | us | usie/cm | umho/cm | umhos/cm | umho | us/cm @25c | microsiemens per centimeter | microsiemens per centimeter at 25 degrees celsius"]
    mS/cm: [mS/cm, "mmho/cm | ds/m"]
    mS/m: [mS/m, ""]
    S/m: [S/m, ""]
  turbidity:  # Different optics, on one formazin scale.
    NTU: [dimensionless, "nephelometric turbidity units"]
    FNU: [dimensionless, "formazin nephelometric units"]
    FTU: [dimensionless, ""]
  salinity:
    ppt: [dimensionless, "‰ | ppth | 0/00 | parts per thousand | g/kg"]
    psu: [dimensionless, "pss | practical salinity units"]
  flow:
    m³/s: [m**3/s, "m3/sec | m^3/s | m3 s-1 | cms | cumecs | cubic meters per second"]
    ft³/s: [ft**3/s, "ft3/sec | ft^3/s | cfs | cubic feet per second"]
    L/s: [L/s, "l/sec"]
    m³/h: [m**3/hour, ""]
    m³/d: [m**3/day, "m3/day"]
    ML/d: [megaliter/day, "megalitres/d | megalitres/day"]
  velocity:
    m/s: [m/s, "m/sec | m s-1"]
    cm/s: [cm/s, "cm/sec"]
    ft/s: [ft/s, "ft/sec"]
  volume:
    mL: [mL, ""]
    m³: [m**3, ""]
    ML: [megaliter, "megalitres"]
    GL: [gigaliter, "gigalitres"]
  count:
    /100 mL: [1/dL, "counts/100ml | cfu/100ml | mpn/100ml | no/100ml | #/100ml | #/dl | orgs/100ml | org/100ml | ufc/100ml | nmp/100ml | npp/100ml | kbe/100ml | n/100ml | col/100ml | colonies per 100 milliliters | most probable number per 100 milliliters"]
    /mL: [1/mL, "cfu/ml | cells/ml"]
    /L: [1/L, "cfu/l | mpn/l | cells/l | 个/l"]
  length:
    m: [m, "meters"]
    cm: [cm, "centimeters"]
    mm: [mm, "millimeters"]
    ft: [ft, "feet"]
    in: [inch, "inches"]
  pressure:
    kPa: [kPa, ""]
    hPa: [hPa, "mbar"]
    psi: [psi, ""]
    mmHg: [mmHg, "millimeters of mercury"]
  voltage:
    mV: [mV, "millivolts"]
    V: [V, "volt | volts"]
  fluorescence:
    RFU: [dimensionless, ""]
  load:
    tons/day: [short_ton/day, "tons per day | short tons per day"]
    kg/day: [kg/day, "kg/d"]
  none:
    "": [dimensionless, "- | nan | na | none | units | ph units | ph unit | u.ph | [ph] | std units | standard units | su | s.u. | unitless | dimensionless | 无量纲"]

# Units that only their capitals tell from others.
cased_units: {uM: umol/l, μM: umol/l, µM: umol/l, mM: mmol/l, ML: megalitres, ML/d: megalitres/d, ML/day: megalitres/d}

# Words that do not change which quantity a name means.
fillers: "water | sea | of | the | in | field | lab | laboratory | concentration | conc | value | mean | avg | average | daily | instantaneous | recoverable | reactive | sample"
# Words that name a fraction, and the fraction.
fractions: {dissolved: dissolved, diss: dissolved, dis: dissolved, filtered: dissolved, soluble: dissolved,
            filterable: dissolved, total: total, tot: total, unfiltered: total}
# What a column of fractions may say besides: these mean the whole, and these the suspended part of it.
whole_fractions: "recoverable | recovrble | none | w | unknown | na | n | a | t | field | lab | and | or"
suspended_fractions: "suspended | non-filterable | nonfilterable | particle | particulate | spm"

# The most that badly polluted water plausibly shows, in the indicator's usual unit. A jump below it is kept as real.
plausible:
  {DO: 40, DO-sat: 500, NH3-N: 150, NO3-N: 500, NO2-N: 100, NOx-N: 500, TKN: 500, TN: 500, TP: 100, PO4-P: 100,
   CODMn: 900, COD: 9000, BOD: 5000, TOC: 2000, conductivity: 200000, turbidity: 9000, chlorophyll: 5000,
   SS: 90000, salinity: 400, E.coli: 1.0e+9, faecal-coliforms: 1.0e+9, total-coliforms: 1.0e+10}

# unit:    the usual unit, assumed where a file gives none; mg/L unless stated.
# range:   the physical range in that unit; from zero upwards unless stated.
# forms:   grams in a mole of each form that the quantity is reported as, wqjax's own form first.
# ions:    names that mean another form unless they say otherwise.
# fits:    the range of a median in that unit. Values without a unit that fall outside it are in some other.
# other_unit: the likely one. Limits on these are given without a unit by habit, so a misfit stops the reading.
# any_fraction: it is one indicator, whichever fraction a file names.
# reversible: it has no lower bound in data that is often negative, as tidal flow is.
indicators:
  DO:
    names: "oxygen | oxy | O2 | OD | ODO | LDO | HDO | RDO | D.O. | dissolved oxygen DO | optical DO | sauerstoff | oxygène dissous | oxígeno disuelto
      | oxigênio dissolvido | zuurstof | 溶解氧 | 溶氧 | 용존산소"
    forms: {O2: 31.998}
    fits: [0, 25]
    other_unit: "%"
    any_fraction: true
  DO-sat:
    names: "oxygen saturation | O2 sat | O2 saturation | oxygen sat | DO saturation | ODO sat | RDO saturation | O Diss | DO percent sat | 溶解氧饱和度 | 饱和溶解氧"
    unit: "%"
    any_fraction: true
  pH: {names: "pH值 | pH wert | 酸碱度 | 氫離子濃度指標 | 氫離子濃度指數 | 수소이온농도", unit: "", range: [0, 14], any_fraction: true}
  temperature:
    names: "temp | T | wtemp | watertemp | WT | Tw | temperatur | wassertemperatur | température | temperatura | 水温 | 水溫 | 温度 | 수온"
    fits: [0, 45]
    other_unit: °F
    unit: °C
    range: [-5, 100]
  air-temperature: {names: "air temp | airtemp | lufttemperatur | 气温", unit: °C, range: [-90, 70], fits: [0, 45]}
  NH3-N:
    names: "NH4-N | TAN | NH4F | NH3 | AN | ammonia | ammonia-N | ammonium-N | ammonia nitrogen | ammonium nitrogen | ammoniacal nitrogen | ammonia and ammonium | ammonia NH3 NH4 | 氨氮"
    ions: {NH4: "NH4 | ammonium"}
    fits: [0, 200]
    forms: {N: 14.007, NH4: 18.039, NH3: 17.031}
    any_fraction: true
  NO3-N:
    names: "NO3F | nitrate | nitrates | nitrate-N | nitrat-N | nitrate nitrogen | 硝酸盐氮 | 硝态氮"
    ions: {NO3: NO3}
    fits: [0, 100]
    forms: {N: 14.007, NO3: 62.004}
    any_fraction: true
  NO2-N:
    names: "NO2F | nitrite | nitrite-N | nitrite nitrogen | 亚硝酸盐氮"
    ions: {NO2: NO2}
    forms: {N: 14.007, NO2: 46.005}
    any_fraction: true
  NOx-N:
    names: "NOx | NO23 | NO23F | NO3NO2 | NO2 NO3 | NO2 NO3 N | N oxidised | nitrogen oxidised | nitrate nitrite | nitrate plus nitrite | inorganic nitrogen nitrate and nitrite"
    fits: [0, 100]
    forms: {N: 14.007}
    any_fraction: true
  TKN: {names: "kjeldahl nitrogen", forms: {N: 14.007}, fits: [0, 200]}
  TN: {names: "nitrogen | total N | tot N | nitrogen mixed forms | nitrogen mixed forms NH3 NH4 organic NO2 and NO3 | 总氮 | 총질소", forms: {N: 14.007, NO3: 62.004}, fits: [0, 200]}
  TP: {names: "phosphorus | phosphorous | total P | tot P | phosphorus-P | phosphorus mixed forms | fósforo | fosforo | phosphore | gesamtphosphor | 总磷 | 총인", forms: {P: 30.974, PO4: 94.971}, fits: [0, 15]}
  PO4-P:
    names: "phosphate | phosphate-P | orthophosphate | orthophospht | orthophosphate-P | orthophosphate phosphorus | ortho P | DRP | SRP | PO4F | 磷酸盐"
    ions: {PO4: PO4}
    fits: [0, 15]
    forms: {P: 30.974, PO4: 94.971}
    any_fraction: true
  CODMn: {names: "permanganate index | IMn | 高锰酸盐指数 | 高锰酸盐"}
  COD: {names: "CODCr | chemical oxygen demand | chemical oxygen demand high level | chemical oxygen demand low level | CSB | DQO | 化学需氧量"}
  BOD:
    names: "BOD ATU | BOD 5 day | BOD 5 days | BOD 5 day ATU | biochemical oxygen demand | biological oxygen demand | 5-day biochemical oxygen demand | biochemical oxygen demand standard conditions | BOD5 | BSB5 | BSK5 | DBO | DBO5 | 五日生化需氧量 | 生化需氧量"
  TOC: {names: "organic carbon | 总有机碳"}
  SS: {names: "TSS | suspended solids | solids suspended at 105 C | Sld Sus@105C | 悬浮物", any_fraction: true}
  suspended-sediment: {names: SSC, any_fraction: true}
  total-solids: {names: TS}
  dissolved-solids: {names: "TDS | DS | total dissolved solids | 溶解性总固体", any_fraction: true}
  conductivity:
    names: "cond | EC | SC | SpCond | sp cond | SpC | specific cond | specific conductance | specific conductivity | electrical conductivity | conductivity at 25 C | conductivity 25 C | cond @ 25C | leitfähigkeit | 电导率"
    unit: µS/cm
    fits: [2, 200000]
    any_fraction: true
  turbidity: {names: "turb | tur | turbidityNTU | trübung | 浊度 | 浑浊度", unit: NTU}
  salinity: {names: "sal | 盐度", unit: ppt}
  chlorophyll: {names: "chlorophyll a | chl | chla | chl a | CHLA_N | 叶绿素 | 叶绿素a | 叶绿素α", unit: µg/L}
  flow: {names: "discharge | streamflow | stream flow | flow rate | Q | abfluss | 流量", unit: m³/s, reversible: true}
  level: {names: "stage | gage height | gauge height | wasserstand | 水位", unit: m, range: [null, null]}
  E.coli: {names: "escherichia coli | 大肠杆菌", unit: /100 mL}
  faecal-coliforms: {names: "faecal coliform | fecal coliform | fecal coliforms | FC | 粪大肠菌群", unit: /100 mL}
  total-coliforms: {names: "coliform | coliforms | 总大肠菌群", unit: /100 mL}
  chloride: {names: "Cl | 氯化物", forms: {Cl: 35.45}, any_fraction: true}
  fluoride: {names: 氟化物, any_fraction: true}
  sulphate: {names: "sulfate | SO4 | 硫酸盐", forms: {SO4: 96.06, S: 32.06}, any_fraction: true}
  cyanide: {names: 氰化物}
  phenols: {names: "volatile phenols | volatile phenol | phenolics | 挥发酚"}
  petroleum: {names: "petroleum hydrocarbons | 石油类"}
  surfactants: {names: "anionic surfactants | anionic surfactant | MBAS | 阴离子表面活性剂"}
  sulphide: {names: "sulfide | 硫化物"}
  alkalinity: {names: 碱度, any_fraction: true}
  hardness: {names: 总硬度, any_fraction: true}
  Ca: {names: "calcium | 钙", forms: {Ca: 40.078, CaCO3: 100.087}, any_fraction: true}
  K: {names: "potassium | 钾", any_fraction: true}
  Mg: {names: "magnesium | 镁", forms: {Mg: 24.305, CaCO3: 100.087}, any_fraction: true}
  Na: {names: "sodium | 钠", any_fraction: true}
  Ag: {names: "silver | 银"}
  Al: {names: "aluminium | aluminum | 铝", fits: [0, 30]}
  As: {names: "arsenic | 砷 | 总砷", fits: [0, 0.5]}
  B: {names: "boron | 硼"}
  Ba: {names: "barium | 钡"}
  Be: {names: "beryllium | 铍"}
  Cd: {names: "cadmium | 镉", fits: [0, 0.05]}
  Cr: {names: "chromium | 铬 | 总铬", fits: [0, 0.5]}
  Cr-VI: {names: "Cr6 | Cr 6 | chromium VI | hexavalent chromium | 六价铬 | 铬 六价", fits: [0, 0.5], any_fraction: true}
  Cu: {names: "copper | 铜", fits: [0, 1.5]}
  Fe: {names: "iron | 铁", fits: [0, 80]}
  Hg: {names: "mercury | 汞 | 总汞", fits: [0, 0.02]}
  Mn: {names: "manganese | 锰", fits: [0, 20]}
  Mo: {names: "molybdenum | 钼"}
  Ni: {names: "nickel | 镍", fits: [0, 0.8]}
  Pb: {names: "lead | 铅", fits: [0, 0.5]}
  Sb: {names: "antimony | 锑"}
  Se: {names: "selenium | 硒", fits: [0, 0.2]}
  Tl: {names: "thallium | 铊"}
  V: {names: "vanadium | 钒"}
  Zn: {names: "zinc | 锌", fits: [0, 4]}
  # What `wqjax index` writes.
  index-score: {unit: "", range: [0, 100]}
  sub-index: {unit: "", range: [0, 100]}
  class-number: {unit: "", range: [1, 6]}
