# Wong et al. 2022, "Water Quality Index Using Modified Random Forest Technique", doi:10.32604/cmes.2022.019244
#   wqjax estimate FILE... --config configs/random-forest-wqi.yaml --out DIR

# The paper's 17 inputs, then two near relatives that agencies report in place of some of them.
inputs: [conductivity, salinity, turbidity, dissolved-solids, NO3-N, chloride, PO4-P, As, Cr, Zn, Ca, Fe,
         K, Mg, Na, E.coli, total-coliforms, total-solids, faecal-coliforms]
skip_absent_inputs: true
# Each sample stands alone.
history: false

# The paper splits at random. The other two show how much that flatters.
split: [random, time, station]

model: random-forest
classifier: smote-forest
compare: [adaboost, decision-tree, svr, mlp, plain-forest, kmeans-smote-forest]
sensitivity: true
select: 0
