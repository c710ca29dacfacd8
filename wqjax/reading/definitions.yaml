# What the codes of each format mean, as its publisher defines them.

# Flags. `column` is matched against a column's name in lower case, without spaces or punctuation, and each meaning
# against a whole cell in lower case, or one code of a list. The first match counts, and none past a `last` scheme.
flags:
  - format: WQX result measure qualifiers
    column: .*measurequalifier(code)?
    rejected: r|nlbl|nlro|eer|efai|kcf|kcx|nrs|sus
    below: <|k|kk|dl|idl|brl|bql|lt|ltgte|rnon|u|uj|<2b|2-5b|d>t
    above: '>|gt|ll|e|ee'
    last: true
  - format: WQX result detection conditions
    column: .*detectioncondition(text)?
    below: \*?(not\spresent|present\s<ql|present|trace|between\s.*|below\s.*)
    above: \*?(present\s>ql|above\s.*)
    rejected: value\saffected\sby\scontamination|systematic\scontamination
  - format: NEON final quality flags
    column: .*finalqf(scirvw)?
    rejected: "1"
    last: true
  - format: IOOS QARTOD
    column: .*(qartod|qcagg).*
    rejected: "4"
  - format: Waterbase observation status
    column: resultobservationstatus
    rejected: "[lmnoz]"
    last: true
  - format: Waterbase's flag for results below the limit of quantification, and others that answer yes or no
    column: .*((?<!un)cens|nondetect|below(lo[qd]|detect|limit|[mr]?dl)|bdl).*
    below: "true|t|yes|y|1"
  - format: EQuIS detect flag
    column: detect(ed|flag|ionflag)?
    below: "false|f|no|n|0"
  - format: Laboratory qualifiers, after the US EPA's
    column: .*(qualifiers?|qualcode|labflag)
    rejected: r|ur
    below: k
  - format: STORET remark codes
    column: remarks?(code)?
    below: k
  - format: Ontario's remark for no measurable response
    column: remarks?(code)?|valuequalifier
    below: <=?we?
  - format: GEMStat data quality
    column: dataquality
    rejected: contamination
  - format: Any other column of flags
    # NERRS gives a nutrient below its limit as <-4> [SBL]. Otherwise <-3> to <-5> are rejected or out of range.
    rejected: rejected|invalid|bad|suspect|<-[35]>|<-4>(?!.*sbl).*
    below: >-
      <=?|≤|<\s*[a-z]{2,4}|<-4>.*sbl.*|u|uj|nd|n\.d\.|bdl|bql|bd|lt|left|lod|loq|less\s?than|not\sdetected.*
      |\*?non.?detect(ed)?|detected\snot\squantified|未检出|[^<>]*<[^<>\d]*(d[eé]tect|quanti|limit|grenz)[^<>]*
      |(\w+\s){0,2}below\s(the\s)?(\w+\s)?(detect|quanti|report|limit|lo[dq]).*
    above: >-
      >=?|≥|>\s*[a-z]{2,4}|gt|right|greater\s?than|(\w+\s){0,2}above\s(the\s)?(\w+\s)?(quanti|operat|report|limit).*

# Columns that say what kind of sample a row is, in the same form.
samples:
  - format: WQX activity types, the Environment Agency's purposes, and others
    column: activitytypecode|(sample|sampling|activity|qc)(type|purpose)(code|name|label|id)?|type|样品类型
    control: .*(blank|quality.control|spike|calibration|\bqa\b|\bqc\b|空白|质控).*
  - format: Blanks in the place of a station
    column: (station|site|location|sample)(id|name)?
    control: ((field|trip|lab|equipment|method)[\s_-]?)?blank
  - format: USGS sample types
    column: samptypecd
    control: "[123468b]"
  - format: USGS media
    column: mediumcd
    not water: "[a-vx-z][a-z]q?|..q"
  - format: WQX media, and the Environment Agency's materials
    column: activitymedia(name|subdivision(name)?)?|(sample)?(medium|media|matrix)(name)?|(sample)?samp(led|le)materialtype(label)?
    not water: >-
      (?!.*\b(pore|interstitial)\s?water).*(sediment|soil|tissue|biota|sludge)(?!.*\bwater\b).*
      |(?!.*\bwater\b).*(biological|fish).*|calibration.*|habitat
  - format: WQX fractions
    column: .*samplefraction(text)?
    not water: bed\s?(sediment|load)
  - format: WQX result status
    column: resultstatusidentifier|resultmeasurestatusidentifier|(result)?status
    rejected: rejected|invalid

# USGS parameter codes: what each measures, and the unit that it fixes.
usgs_parameters:
  "00003": [sampling depth, ft]
  "00010": [temperature, °C]
  "00011": [temperature, °F]
  "00020": [air-temperature, °C]
  "00021": [air-temperature, °F]
  "00060": [flow, ft³/s]
  "00061": [flow, ft³/s]
  "00065": [level, ft]
  "00076": [turbidity, NTU]
  "00094": [conductivity, µS/cm]
  "00095": [conductivity, µS/cm]
  "00098": [sampling depth, m]
  "00299": [DO, mg/L]
  "00300": [DO, mg/L]
  "00301": [DO-sat, "%"]
  "00310": [BOD, mg/L]
  "00335": [COD, mg/L]
  "00340": [COD, mg/L]
  "00400": [pH, ""]
  "00403": [pH, ""]
  "00480": [salinity, ppt]
  "00500": [total-solids, mg/L]
  "00530": [SS, mg/L]
  "00600": [TN, mg/L]
  "00608": [NH3-N, mg/L]
  "00610": [NH3-N, mg/L]
  "00613": [NO2-N, mg/L]
  "00615": [NO2-N, mg/L]
  "00618": [NO3-N, mg/L]
  "00620": [NO3-N, mg/L]
  "00625": [TKN, mg/L]
  "00630": [NOx-N, mg/L]
  "00631": [NOx-N, mg/L]
  "00660": [PO4-P, mg/L as PO4]
  "00665": [TP, mg/L]
  "00666": [TP-dissolved, mg/L]
  "00671": [PO4-P, mg/L]
  "00680": [TOC, mg/L]
  "00915": [Ca, mg/L]
  "00925": [Mg, mg/L]
  "00930": [Na, mg/L]
  "00935": [K, mg/L]
  "00940": [chloride, mg/L]
  "00945": [sulphate, mg/L]
  "00950": [fluoride, mg/L]
  "30207": [level, m]
  "30208": [flow, m³/s]
  "30209": [flow, m³/s]
  "31501": [total-coliforms, /100 mL]
  "31616": [faecal-coliforms, /100 mL]
  "31625": [faecal-coliforms, /100 mL]
  "31633": [E.coli, /100 mL]
  "32209": [chlorophyll, µg/L]
  "32316": [chlorophyll, µg/L]
  "50468": [E.coli, /100 mL]
  "63680": [turbidity, FNU]
  "70300": [dissolved-solids, mg/L]
  "70953": [chlorophyll, µg/L]
  "71845": [NH3-N, mg/L as NH4]
  "71846": [NH3-N, mg/L as NH4]
  "71850": [NO3-N, mg/L as NO3]
  "71851": [NO3-N, mg/L as NO3]
  "71856": [NO2-N, mg/L as NO2]
  "80154": [suspended-sediment, mg/L]
  "90095": [conductivity, µS/cm]
  "99133": [NOx-N, mg/L]

# The columns of `wqjax index` that can be forecast, and the indicator that gives each its range.
scores:
  index: index-score
  F[123]|SI_?\w+: sub-index
